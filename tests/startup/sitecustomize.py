"""`make test` has every Python process begin with this, and the tests start hundreds.

A third of the life of one that only imports torch goes to searching its objects for garbage.
"""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)

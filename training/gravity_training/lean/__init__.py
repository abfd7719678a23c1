"""The compiled loss of `maskable_ppo`."""

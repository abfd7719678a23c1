# What the page says of the shipped agents and variants.

# The first of these that plays the chosen rules is the default opponent, unless another is rated
# clearly higher there. The first that has `action_values` gives the hints.
preferred: [adaptive, master, champion, expert]

# The page lists those that play the chosen rules, in the order of ratings.json.
agents:
  adaptive: Works out what kind of player you are, and plays its answer to that.
  champion: A value network that learned by playing, with a short search.
  equilibrium: Plays from a solved table, and expects everyone else to play as well.
  expert: A search over a fitted formula.
  generalist: A network that learned on many boards, so it plays yours too.
  greedy: Takes what looks best this turn. A good first opponent.
  lookahead: Like greedy, but it allows for the others' next moves.
  maskable_ppo: A policy network that learned to beat greedy. It does not search.
  master: The champion, taught further against strong rivals.
  mcts: Tree search, with 1,000 simulations a move.
  optimal: Perfect against one opponent, which in Gravity Delta is greedy, and not against you.
  random: Any legal move. It hardly ever wins.

# In the page's order. The first of each game is the one that the page starts it with.
variants:
  gaining_gravity: The rulebook's game, with one piece and ten prey each.
  miniature: A narrow board with two prey each. It is solved, so a single set has exact hints.
  publisher: The publisher's later rules, in which a leg may also go sideways.
  two_pieces: Two pieces each. One of them moves both legs of a turn.
  instant: Prey goes straight to the blue squares, so nobody can knock.
  short: A track of 12, for three players. The one to start with.
  gravity_delta: A track of 30. Strong players keep stopping the leader, so it can take hours.
  long: A track of 54, for research more than for an evening.

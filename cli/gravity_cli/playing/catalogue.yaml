# What the page says of the shipped agents and variants.

# Strongest first, against strong rivals. The page offers those that play the chosen rules, seats the
# first that is not `usual: false`, and takes hints from the first that has `action_values`.
agents:
  - name: equilibrium
    line: Plays from a solved table, and expects everyone else to play as well.
    usual: false
  - name: master
    line: The strongest. It is the champion, taught further against strong rivals.
  - name: champion
    line: A value network that learned by playing, with a short search.
  - name: expert
    line: A search over a fitted formula. About as strong as the champion.
  - name: mcts
    line: Tree search, with 1,000 simulations a move. Strong, and wary.
  - name: optimal
    line: Perfect against one opponent, which in Gravity Delta is greedy, and not against you.
    usual: false
  - name: generalist
    line: A network that learned on many boards, so it plays yours too.
  - name: maskable_ppo
    line: A policy network that learned to beat greedy. It does not search.
  - name: lookahead
    line: Like greedy, but it allows for the others' next moves.
  - name: greedy
    line: Takes what looks best this turn. A good first opponent.
  - name: random
    line: Any legal move. It hardly ever wins.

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

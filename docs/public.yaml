# The public names: those that the manual and the examples show. docs/reference.md is built from this.
#
# Under each heading is a name, and beside a class are its public members. `fields` stands for all
# the fields that a class declares. A name outside this list may change in any release.

Games and states:
  gravity_env.load_game:
  gravity_env.Game: [
    name, id, version, options, num_players, num_actions, observation, initial_state,
    initial_states, state_from_dict, batch,
    # What a game of your own writes.
    Options, state_dtype, rules_dtype, apply_routine, draw_routine, chance_outcomes, observations,
    ways_to_win, episode_options, hidden_options, bots, usual_bot, describe, draw_text, describe_option,
    write_position, read_position, picture, narrow_picture, afterstates, estimate_routine,
    max_outcome, max_moves, themes, measure_themes, wording]
  gravity_env.State: [
    game, current_player, is_chance, is_terminal, is_truncated, winner, reason, returns,
    legal_actions, chance_outcomes, apply, sample_chance, observe, to_dict, to_record, to_image]
  gravity_env.States: [
    game, current_player, mover, is_chance, is_terminal, is_truncated, action_mask, returns, apply,
    sample_chance, observe, of, concatenate]

Environments:
  gravity_env.gaining_gravity_v0: [env, raw_env, parallel_env]
  gravity_env.gravity_delta_v0: [env, raw_env, parallel_env]
  gravity_env.Batch: [game, num_envs, reset, step, states]
  gravity_env.Step: [fields]
  gravity_env.Pool: [agents, weights]
  gravity_env.Starts: [fields]

Agents and search:
  gravity_env.make_agent:
  gravity_env.make_bot:
  gravity_env.Agent: [
    game, name, observation, seat_blind, thread_safe, choose, act, act_batch, new_memory,
    memory_size, choose_with_memory, watch]
  gravity_env.FunctionAgent: []
  gravity_env.search:
  gravity_env.SearchResult: [fields]

Evaluation and exact values:
  gravity_env.evaluate:
  gravity_env.compare:
  gravity_env.tournament:
  gravity_env.grade:
  gravity_env.examine:
  gravity_env.read_positions:
  gravity_env.read_record:
  gravity_env.solve:
  gravity_env.load_solution:
  gravity_env.exploitability:
  gravity_training.exploit:
  gravity_env.solver.optimum:
  gravity_env.Solution: [value, bounds, action_values, batch_action_values]

Errors and the version:
  gravity_env.InputError: []
  gravity_env.AgentError: []
  gravity_env.__version__:

A game of your own:
  gravity_env.register_game:
  gravity_env.check_game:
  gravity_env.authoring.Game: []
  gravity_env.authoring.register_game:
  gravity_env.authoring.state_record:
  gravity_env.authoring.rules_record:
  gravity_env.authoring.Record:
  gravity_env.authoring.routine:
  gravity_env.authoring.compiled:
  gravity_env.authoring.inlined:
  gravity_env.authoring.int64:
  gravity_env.authoring.clone:
  gravity_env.authoring.derive:
  gravity_env.authoring.below:
  gravity_env.authoring.CHANCE:
  gravity_env.authoring.DECISION:
  gravity_env.authoring.WON:
  gravity_env.authoring.TRUNCATED:
  gravity_env.authoring.NOBODY:
  gravity_env.authoring.Schema: []
  gravity_env.authoring.Whole:
  gravity_env.authoring.Real:
  gravity_env.authoring.impossible:
  gravity_env.authoring.Observation: [fields, names, scalars, shape, size, board_size]
  gravity_env.authoring.FLOATS:
  gravity_env.authoring.BotKind: [fields]
  gravity_env.authoring.BOT:
  gravity_env.authoring.Afterstates: [fields]
  gravity_env.authoring.INPUTS:
  gravity_env.authoring.put:
  gravity_env.authoring.put_one_of:
  gravity_env.authoring.Landings: [fields]
  gravity_env.authoring.BAGS:
  gravity_env.authoring.add_input:
  gravity_env.authoring.end_landing:
  gravity_env.authoring.Scene: [add, spots, prompt, prompts, labels]
  gravity_env.authoring.Box: [fields]
  gravity_env.authoring.Line: [fields]
  gravity_env.authoring.Polygon: [fields]
  gravity_env.authoring.Text: [fields]
  gravity_env.authoring.Wording: [rules, position, notation, how_to_write]
  gravity_env.authoring.register_solver:
  gravity_env.authoring.Problem: [
    positions, shapes, bytes_needed, what_fits, check_opponent, improve, playing_values,
    write_action_values, equilibrium_policy, values_at_cap, classify]
  gravity_env.authoring.Responding: [best_responses]

Training:
  gravity_training.load_config:
  gravity_training.Config: [fields]
  gravity_training.train:
  gravity_training.TrainingError: []
  gravity_training.load_agent:
  gravity_training.Checkpoint: [load, save]
  gravity_training.make_vec_env:
  gravity_training.benchmark:
  gravity_training.tune:

An algorithm or a network of your own:
  gravity_training.Learner: [
    Hyperparameters, config, game, device, network, timesteps, progress, unsaved, make_env,
    make_network, settings, advance, agent, state_dict, load_state_dict]
  gravity_training.MaskablePPO: [loss]
  gravity_training.Hyperparameters: []
  gravity_training.Trial: [
    game, observation, opponents, seed, parameters, progress, simulated, folder, starts]
  gravity_training.NetworkSpec: [game, observation_shape, num_actions]
  gravity_training.register_algorithm:
  gravity_training.register_network:

Bridges:
  gravity_env.open_spiel.spiel_game:
  gravity_env.open_spiel.MCTS: []
  gravity_env.pgx.make:
  gravity_env.minari.export_record:
  gravity_training.onnx.export_agent:

Language models:
  gravity_env.text.prompt:
  gravity_env.text.moves:
  gravity_env.text.parse:
  gravity_env.text.TextAgent: [invalid_replies]
  gravity_env.text.fresh_positions:
  gravity_env.text.dataset:
  gravity_env.text.reward:

# A program gets these objects without naming their classes, so the members are public and the
# classes' paths are not.
What the functions return:
  gravity_env.envs.aec.GravityAEC: [position, game_state, state, render]
  gravity_env.envs.parallel.GravityParallel: [position, game_state, state, render]
  gravity_env.envs.single.GravityEnv: [action_masks, set_opponents, position, game_state]
  gravity_env.envs.vector.GravityVectorEnv: [action_masks, set_opponents, call]
  gravity_env.pgx.PgxEnv: [init, step, gravity, state_from]
  gravity_env.pgx.PgxState: [gravity, to_svg, save_svg]
  gravity_env.agents.bot.Compiled: [best_actions]
  gravity_env.agents.replies.ReplyCounts: [fields]
  gravity_env.arena.results.Evaluation: [fields, overall, to_dict]
  gravity_env.arena.results.Result: [fields]
  gravity_env.arena.results.TableResult: [fields]
  gravity_env.arena.results.Overall: [fields]
  gravity_env.arena.results.Comparison: [fields, overall, to_dict]
  gravity_env.arena.results.Difference: [fields]
  gravity_env.arena.standings.Standings: [fields, to_dict, write_payoffs]
  gravity_env.arena.standings.Rating: [fields]
  gravity_env.arena.grading.Grade: [fields, to_dict]
  gravity_env.arena.grading.EstimatedGrade: [fields, to_dict]
  gravity_env.arena.grading.Regret: [fields]
  gravity_env.arena.examining.Examination: [fields, less, to_dict]
  gravity_env.arena.examining.MeanRegret: [fields]
  gravity_env.arena.findings.Blunder: [fields]
  gravity_env.arena.findings.ThemeRegret: [fields]
  gravity_env.records.positions.Positions: [fields, save]
  gravity_env.records.positions.Provenance: [fields]
  gravity_env.solver.exploiting.Exploitability: [fields, to_dict]
  gravity_training.exploiting.exploit.Exploit: [fields, to_dict]
  gravity_env.records.replay.RecordedGame: [number, agents, moves, states, history]
  gravity_env.records.history.History: [write_gif]
  gravity_env.checking.conformance.Checked: [fields]

def learn(trial):
    yield 10**6, "greedy"

"""What Stable-Baselines3 needs for these games: a `VecEnv`, and algorithms that obey masks."""

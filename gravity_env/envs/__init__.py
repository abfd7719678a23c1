"""The batch, and the PettingZoo and Gymnasium environments on it, written once for all games."""

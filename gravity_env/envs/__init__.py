"""The batch, and the PettingZoo and Gymnasium environments on it, each written once for all games."""

"""What a run writes: tensors, its state and its logs."""

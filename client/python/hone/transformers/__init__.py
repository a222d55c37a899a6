"""What hone knows of `transformers`. The program `hone` runs `_workload` to read a model."""

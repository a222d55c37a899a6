"""Lists a model's products with `transformers`. The program `hone` runs `workload`."""

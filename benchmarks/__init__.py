"""Times the presets beside their peers, and writes the one results file. `python -m benchmarks --help` tells how."""

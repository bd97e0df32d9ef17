import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # before NumPy loads its BLAS: test files run side by side

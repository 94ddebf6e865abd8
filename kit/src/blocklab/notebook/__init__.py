"""Reading a handed-in notebook: files -> cells -> statements -> one program per exercise.

The grader and local `pytest` both read through this package. It runs nothing and needs no torch.
"""

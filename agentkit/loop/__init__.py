"""What carries out a plan. Start at `main.py`."""

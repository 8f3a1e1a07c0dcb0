"""What every layer shares at run time: deadlines, timers and worker threads."""

"""What any part may need: streams, threads, progress, checks of arguments and messages."""

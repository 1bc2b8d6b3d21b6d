"""The judge that is asked for one token, and decides by its probability."""

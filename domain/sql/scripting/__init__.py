"""From the text of a script to the plain statements that it runs, through blocks, variables, calls and dynamic SQL."""

"""What runs beside the requests: the writer, the analysis of SQL, the backlog and live updates."""

"""Grade a stream of submissions: live, on Ray, through a Batch API, or without sending."""

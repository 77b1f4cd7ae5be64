"""The morning review: notice.log in, ranked incidents out, for a terminal or as one page."""

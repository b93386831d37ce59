"""What a run tells: results as plain data, their wording, and the page."""

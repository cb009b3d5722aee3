"""What programs leave on disk, read into transcripts."""

"""What a conversation stores, and what is remembered once it has expired."""

"""Read back what runs did and what they cost."""

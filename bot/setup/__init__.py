"""Getting ready for a real workspace: the app manifest, first files, and checks."""

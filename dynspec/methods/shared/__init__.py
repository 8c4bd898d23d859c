"""What several tasks have in common: option types, checks, wording and drawing."""

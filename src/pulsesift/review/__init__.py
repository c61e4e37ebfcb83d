"""The local page on which a person looks at candidates and labels them."""

"""What a policy would have saved: recorded sessions run again through a model of the prompt cache."""

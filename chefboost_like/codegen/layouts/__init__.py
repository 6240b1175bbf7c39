"""What a language's template needs worked out beyond the program, so that it decides nothing."""

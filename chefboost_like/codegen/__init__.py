"""Trees to code: a neutral outline, and a module and templates for each language."""

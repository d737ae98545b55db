"""The cloud compiled to rows and modes: the one definition of "fits" that the solver uses."""

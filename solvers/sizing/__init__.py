"""Questions of size: how much more fits, what can be lost, and what to buy."""

"""What is wrong with a cloud as it stands."""

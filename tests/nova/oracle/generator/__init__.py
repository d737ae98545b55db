"""Small, tight, seeded cases."""

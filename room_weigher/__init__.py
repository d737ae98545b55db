"""A weigher for Nova's scheduler that keeps room for the cloud's flavors. It needs only Nova."""

"""The contenders: planner and its peers, each a module with `solve(cloud, lap)`."""

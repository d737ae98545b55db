"""Online scheduling within exactly the rules of the instance; a policy only ranks the hosts."""

"""Why a guest lands where it does, or nowhere."""

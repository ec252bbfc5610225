"""Why a rule won, lost or never matched."""

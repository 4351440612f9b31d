"""The entity priors that ship with localcrf, and their builder."""

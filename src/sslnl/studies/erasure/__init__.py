"""`--erase`: scores before and after a property is removed from each layer."""

"""From measurements to parameters: `goal` is the way in, and `inference` joins the parts."""

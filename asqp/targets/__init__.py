"""Templates and orders: quads to text and back."""

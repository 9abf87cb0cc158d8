"""The Hidiroglou-Berthelot edit."""

"""The web app: `library` holds its state and its work, and `server` its routes and pages."""

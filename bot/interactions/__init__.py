"""What people do outside messages: buttons, forms and the Home tab."""

"""SAR images: reading, radiometry, geolocation, and generated samples."""

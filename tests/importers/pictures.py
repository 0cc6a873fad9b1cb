"""Small images with location and camera metadata, written by Pillow."""

from io import BytesIO

from PIL import Image, PngImagePlugin

PRIVATE = (b"SecretCam", b"Harbour Street", b"a private comment", b"after the end")
ORIENTATION = 0x0112


def picture(kind, orientation=1, shade=0, **options):
    """It is 6 pixels wide and 4 high as it is stored, and holds some of `PRIVATE`."""
    image = Image.frombytes("RGB", (6, 4), bytes(range(shade, shade + 72)))
    exif = Image.Exif()
    exif.update({0x010F: "SecretCam", ORIENTATION: orientation})
    exif.get_ifd(0x8825).update({1: "N", 2: (52.0, 31.0, 7.0), 28: b"Harbour Street"})
    xmp = b"<x:xmpmeta>Harbour Street</x:xmpmeta>"
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", "a private comment")
    text.add_itxt("XML:com.adobe.xmp", xmp.decode())
    metadata = {"exif": exif.tobytes(), "xmp": xmp, "comment": b"a private comment", "pnginfo": text}
    if options.get("save_all"):
        options["append_images"] = [image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)]
    image.save(stream := BytesIO(), kind, **metadata | options)
    return stream.getvalue() + b"after the end"


def frames(data):
    """The pixels of each frame."""
    with Image.open(BytesIO(data)) as image:
        return [
            image.seek(number) or image.convert("RGBA").tobytes() for number in range(getattr(image, "n_frames", 1))
        ]


def exif_of(data):
    with Image.open(BytesIO(data)) as image:
        return dict(image.getexif())

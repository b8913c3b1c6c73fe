"""Placards and orange plates with figures on them, and a truck that carries them past a camera."""

import cv2
import numpy as np

RED, WHITE, BLACK, ORANGE = (30, 30, 215), (240, 240, 240), (20, 20, 20), (10, 120, 245)
TABLE = """id,prefix,number,name,hazard_class,packing_group,labels
UN0004,UN,0004,"Ammonium picrate, dry",1.1D,,1.1D
UN1073,UN,1073,"Oxygen, refrigerated liquid",2.2,,2.2 5.1
UN1202,UN,1202,Diesel fuel,3,III,3
UN1202,UN,1202,Gas oil,3,II,3
UN1202,UN,1202,Gas oil,3,III,3
UN1203,UN,1203,Gasoline,3,II,3
NA1993,NA,1993,"Combustible liquid, n.o.s.",Comb liq,III,None
"""


def write(pixels, text, middle, height, colour):
    scale = cv2.getFontScaleFromHeight(cv2.FONT_HERSHEY_SIMPLEX, height, 5)
    (width, tall), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 5)
    corner = middle[0] - width // 2, middle[1] + tall * 3 // 8
    cv2.putText(pixels, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 5, cv2.LINE_AA)


def placard(number="1203", class_digit="3", side=240):
    pixels = np.full((240, 240, 3), 190, np.uint8)
    diamond = np.array([(120, 0), (240, 120), (120, 240), (0, 120)])
    cv2.fillConvexPoly(pixels, diamond, RED, cv2.LINE_AA)
    cv2.polylines(pixels, [((diamond - 120) * 0.93 + 120).astype(int)], True, WHITE, 3, cv2.LINE_AA)
    cv2.fillPoly(
        pixels, [np.array([(100, 80), (98, 55), (110, 62), (120, 30), (130, 60), (142, 50), (140, 80)])], WHITE
    )
    cv2.rectangle(pixels, (45, 92), (195, 148), WHITE, cv2.FILLED)
    write(pixels, number, (120, 120), 48, BLACK)
    write(pixels, class_digit, (120, 188), 36, WHITE)
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)


def orange_plate(hazard_number="225", number="1073"):
    pixels = np.full((180, 240, 3), ORANGE, np.uint8)
    for top, text in ((0, hazard_number), (90, number)):
        cv2.rectangle(pixels, (2, top), (238, top + 90), BLACK, 6)
        write(pixels, text, (120, top + 45), 60, BLACK)
    return pixels


def scene(left=None, shade=190):
    """A 640x360 road, with a truck whose placard's left edge is at `left`."""
    pixels = np.full((360, 640, 3), 90, np.uint8)
    pixels[:100] = (220, 190, 160)
    if left is not None:
        cv2.rectangle(pixels, (left - 100, 40), (left + 196, 310), (shade,) * 3, cv2.FILLED)
        pixels[130:226, left : left + 96] = placard(side=96)
    return pixels


def passing(frames=12, empty=30):
    return [scene(40 + 20 * step) for step in range(frames)] + [scene()] * empty


def write_clip(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (640, 360))
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path

/* Runs a TorchScript detection model on a photo, and writes a PNG with the boxes drawn.
 *
 * The model is one of torchvision.models.detection, saved with torch.jit.script(model.eval()). */
#include <math.h>

#include "sample.h"

static double number_at(tffi_value tensor, int64_t index) {
    tffi_value number = CALL("select", CALL("flatten", tensor), tffi_int(0), tffi_int(index));
    return CALL("item", CALL("double", number)).real;
}

/* Fills the rows and columns between two corners, as far as they lie in the picture. */
static void paint(tffi_value picture, tffi_value colour, const double corners[4]) {
    for (int axis = 0; axis < 2; axis++)
        picture =
            CALL("slice", picture, tffi_int(2 - axis), tffi_int(lround(fmax(corners[axis], 0))),
                 tffi_int(lround(fmax(corners[axis + 2], 0))));
    CALL("copy_", picture, colour);
}

static void draw_box(tffi_value picture, const double box[4], int64_t label) {
    enum { THICKNESS = 2 };
    int64_t hue = (label % 6 + 6) % 6 + 1; /* a bit each for red, green and blue */
    tffi_value colour =
        CALL("torchffi::tensor",
             tffi_list(TFFI_ITEMS(tffi_int(hue & 1 ? 255 : 0), tffi_int(hue & 2 ? 255 : 0),
                                  tffi_int(hue & 4 ? 255 : 0))));
    colour = CALL("view", colour, tffi_int(3), tffi_int(1), tffi_int(1));
    paint(picture, colour, (double[]){box[0], box[1], box[2], box[1] + THICKNESS});
    paint(picture, colour, (double[]){box[0], box[3] - THICKNESS, box[2], box[3]});
    paint(picture, colour, (double[]){box[0], box[1], box[0] + THICKNESS, box[3]});
    paint(picture, colour, (double[]){box[2] - THICKNESS, box[1], box[2], box[3]});
}

int main(int count, char **arguments) {
    char *rest = "";
    double least_score = count > 4 ? strtod(arguments[4], &rest) : 0.5;
    if (count < 4 || count > 6 || *rest)
        sample_fail("usage: detect MODEL.pt PHOTO OUTPUT.png [LEAST_SCORE [DETECTIONS.pt]]");
    sample_start();
    tffi_context_set(cx, TFFI_GRAD, 0);
    CALL("torchffi::load_plugin", tffi_string("torchvision"));

    tffi_value picture = CALL("image::read_image", tffi_string(arguments[2]));
    tffi_value model = CALL("jit::load", tffi_string(arguments[1]));
    CALL("jit::eval", model);
    tffi_value input = CALL("div", picture, tffi_int(255)), images = tffi_list(&input, 1);
    tffi_value answer = CALL("jit::call", model, tffi_list(&images, 1));
    if (answer.kind != TFFI_LIST || answer.count != 2 || answer.items[1].kind != TFFI_LIST ||
        answer.items[1].count != 1)
        sample_fail("the model must return its losses, and one dict for each image");
    tffi_value found = answer.items[1].items[0];

    tffi_value boxes = sample_field(found, "boxes"), scores = sample_field(found, "scores");
    for (int64_t i = 0; i < CALL("numel", scores).integer; i++) {
        double score = number_at(scores, i), box[4];
        if (score < least_score)
            continue;
        for (int j = 0; j < 4; j++)
            box[j] = number_at(boxes, 4 * i + j);
        long label = lround(number_at(sample_field(found, "labels"), i));
        printf("label %ld  score %.3f  box %.1f %.1f %.1f %.1f\n", label, score, box[0], box[1],
               box[2], box[3]);
        draw_box(picture, box, label);
    }
    CALL("image::write_file", tffi_string(arguments[3]),
         CALL("image::encode_png", picture, tffi_int(6)));
    if (count > 5)
        CALL("io::save", found, tffi_string(arguments[5]));
    tffi_context_free(cx);
    return 0;
}

/* One SAR scene at a time as a Viewer, and how the files that the stream has read are listed and described.
 *
 *   const scene = new SceneViewer(container, { kinds, onPick });
 *   scene.show(file, contacts)    shows a file that has a `frame`, with those of the contacts that are in it
 *   await draw(file)              has the stream draw a scene that it searched in a hurry, which has no `frame` yet
 *   scene.file                    the one that it shows
 */

/** A canvas that gets the picture once it has loaded, and is then drawn in that viewer.
 *
 * The sea is too dark for a screen, and making it lighter here costs the stream nothing.
 */
function brightened(address, viewer) {
  const canvas = element("canvas", { width: 0, height: 0 });
  const image = element("img", { src: address });
  image.onload = () => {
    Object.assign(canvas, { width: image.naturalWidth, height: image.naturalHeight });
    const context = canvas.getContext("2d");
    context.drawImage(image, 0, 0);
    Object.assign(context, { globalCompositeOperation: "screen", globalAlpha: 0.85 });
    context.drawImage(image, 0, 0);
    viewer.update({});
  };
  return canvas;
}

/** A large scene takes a while, so this has no time limit. One that cannot be drawn still shows where its ships are. */
async function draw(file) {
  const facts = await (await fetch(`drawn/${file.serial}`)).json();
  Object.assign(file, { frame: { matrix: [1, 0, 0, 1] }, ...facts });
}

class SceneViewer extends Viewer {
  file = null;

  constructor(container, { kinds, onPick }) {
    super(container, { label: "The scene, with its ships marked", kinds, onPick });
  }

  show(file, contacts) {
    if (file !== this.file) {
      this.file = file;
      const [height, width] = file.shape;
      const image = () => brightened(`scene-picture/${file.serial}`, this);
      const pictures = file.problem ? [] : [{ image: image(), box: file.covered, matrix: [...file.frame.matrix, 0, 0] }];
      this.update({ ...layoutOf(file.frame, [0, 0, width, height]), pictures });
      this.fit();
    }
    const ships = contacts.filter(contact => contact.mark?.file === file.serial);
    this.update({ marks: ships.map(ship => markOf(ship, file.frame, cornersOf(ship.properties.box))) });
  }
}

const FILE_COLUMNS = [
  { key: "name", title: "File", width: 31, text: file => file.name },
  { key: "outcome", title: "Outcome", width: 26, text: file => (file.failed ? `Failed: ${file.account}` : `${file.contacts} found`) },
  { key: "read", title: "Read, UTC", width: 10, text: file => file.time.slice(11, 19), value: file => file.serial, descending: true },
];

function describeFile(file) {
  const size = file.shape && `${file.shape[1]} × ${file.shape[0]} px`;
  const facts = [[file.failed ? "Failed" : "Outcome", file.account], ["Size", size], ["Read", `${formatTime(file.time)} UTC`]];
  return { title: file.name, facts };
}


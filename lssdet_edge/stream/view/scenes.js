/* One SAR scene at a time as a Viewer, and how the files that the stream has read are listed and described.
 *
 *   const scene = new SceneViewer(container, { kinds, onPick });
 *   scene.show(file, contacts)    shows a file that has a `shape`, with those of the contacts that are in it
 *   scene.file                    the one that it shows
 */

class SceneViewer extends Viewer {
  file = null;

  constructor(container, { kinds, onPick }) {
    super(container, { label: "The scene, with its ships marked", kinds, onPick });
  }

  show(file, contacts) {
    if (file !== this.file) {
      this.file = file;
      const [height, width] = file.shape;
      const picture = { image: `scene-picture/${file.serial}`, box: file.covered, matrix: [...file.frame.matrix, 0, 0] };
      this.update({ ...layoutOf(file.frame, [0, 0, width, height]), pictures: [picture] });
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


package userdata

import (
	"errors"
	"strconv"
	"strings"
	"unicode"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// Unwrap returns nodeboot's documents in data, in order. User-data that has none is not a fault.
//
// A fault in someone else's part is at most a warning. A fault in nodeboot's, or one that may hide
// nodeboot's, is diag.Invalid; the documents that could be read are still returned.
func Unwrap(name string, data []byte) ([]Document, diag.Report) {
	if len(data) > MaxInput {
		return nil, diag.Report{tooLarge(name)}
	}
	u := unwrapper{budget: MaxUnpacked}
	u.walk(part{input: name, body: string(data)})
	if len(u.docs) == 0 {
		for _, i := range u.doubts {
			u.report[i].Severity = diag.Invalid
		}
	}
	return u.docs, u.report
}

// part is the whole input or a piece of it, with some of its layers taken off.
type part struct {
	input  string // the name of the whole
	number string // "2.1", or "" for the whole
	header header
	body   string
	layers int
}

// child returns p's nth part.
func (p part) child(n int, h header, body string) part {
	number := strings.TrimPrefix(p.number+"."+strconv.Itoa(n), ".")
	return part{input: p.input, number: number, header: h, body: body, layers: p.layers + 1}
}

// peeled returns p with one layer less around its body.
func (p part) peeled(body string) part {
	p.body, p.header.encoding = body, ""
	p.layers++
	return p
}

func (p part) isTypedOurs() bool { return p.header.mediaType() == MediaType }

// place names the part without a word from it.
func (p part) place() diag.Place {
	if p.number == "" {
		return diag.In(p.input)
	}
	return diag.In(p.input + " part " + p.number)
}

// source adds the file name to the place, for a part that is known to be nodeboot's.
func (p part) source() string {
	const longestName = 100
	name := drop(p.header.filename(), func(r rune) bool { return !unicode.IsPrint(r) })
	if name == "" || len(name) > longestName {
		return p.place().Source
	}
	return p.place().Source + " (" + name + ")"
}

type unwrapper struct {
	docs   []Document
	report diag.Report
	doubts []int // indexes into report
	budget int   // bytes that may still be unpacked; below zero, the walk is over
	values int   // in the YAML admitted so far
}

func (u *unwrapper) walk(p part) {
	if u.budget < 0 {
		return
	}
	if p.layers > MaxLayers {
		u.add(diag.Newf(diag.Invalid, "userdata-limit", p.place(), "it is wrapped in more than the limit of %d layers", MaxLayers).
			Fixf("Apply gzip and base64 once each, and put the MIME parts side by side. `nodeboot pack` does that."))
		return
	}
	if encoding := p.header.transferEncoding(); encoding != "" {
		body, err := decodeTransfer(encoding, p.body)
		if err != nil && identify(cleanLines(p.body)).ours {
			body, err = p.body, nil // labelled as encoded, but typed in plain
		}
		u.descend(p, body, err)
		return
	}
	if isGzip(p.body) {
		body, err := gunzip(p.body, u.budget)
		if u.spend(p, len(body)) {
			u.descend(p, body, err)
		}
		return
	}
	p.body = decodeText(p.body)
	if p.header.isMultipart() {
		u.multipart(p)
	} else if h, body, ok := cutMessage(p.body); ok && h.isMultipart() {
		p.header, p.body = h, body
		u.multipart(p)
	} else if ok {
		u.walk(p.child(1, h, body))
	} else {
		u.content(p)
	}
}

// content reads a body that is not MIME.
func (u *unwrapper) content(p part) {
	switch {
	case isBase64(p.body):
		body, err := decodeBase64(p.body)
		u.descend(p, body, err)
	case p.header.mediaType() == typeArchive || typeByPrefix(p.body) == typeArchive:
		u.archive(p)
	default:
		u.stream(p)
	}
}

// descend goes on with what a decoder made of p's body.
func (u *unwrapper) descend(p part, body string, err error) {
	if err != nil {
		u.damaged(p, body, err)
		return
	}
	u.walk(p.peeled(body))
}

func (u *unwrapper) multipart(p part) {
	count := 0
	preamble, epilogue := splitMultipart(p.body, parameter(p.header.contentType, "boundary"), func(text string) {
		count++
		h, body := cutHeader(text)
		u.walk(p.child(count, h, body))
	})
	switch {
	case count == 0 && strings.TrimSpace(preamble) != "":
		problem := diag.Newf(diag.Warning, "userdata-mime", p.place(), "no line matches the MIME boundary, so no part can be read").
			Fixf("Declare boundary=\"NAME\" in the Content-Type header, and put the line --NAME before each part.")
		if mentionsNodeboot(preamble) {
			problem.Severity = diag.Invalid
		}
		u.add(problem)
	case mentionsNodeboot(preamble):
		u.doubt(diag.Newf(diag.Warning, "userdata-mime", p.place(), "a nodeboot document comes before the first MIME boundary, where nothing is read").
			Fixf("Put a boundary line and a Content-Type header before it."))
	case mentionsNodeboot(epilogue):
		u.doubt(diag.Newf(diag.Warning, "userdata-mime", p.place(), "a nodeboot document comes after the closing MIME boundary, where nothing is read").
			Fixf("Only the last boundary line may end in two more dashes. Move the document above it."))
	}
}

// stream keeps nodeboot's documents from a body that has no layers left.
func (u *unwrapper) stream(p part) {
	text, typed := cleanLines(p.body), p.isTypedOurs()
	if isScript(text, p.header.mediaType()) {
		if typed {
			u.add(mistyped(diag.Invalid, p.place(), "a script"))
		}
		return
	}
	source := p.source()
	for doc := range splitStream(text) {
		switch id := identify(doc.Text); {
		case !id.ours && !typed:
		case !id.ours && (id.otherAPI && id.otherKind || typeByPrefix(doc.Text) != ""):
			u.doubt(mistyped(diag.Warning, diag.Place{Source: p.place().Source, Line: doc.Line + 1}, "another program's document"))
		case id.hasHeader:
			u.add(diag.Newf(diag.Invalid, "userdata-mime", diag.Place{Source: source, Line: doc.Line + 1}, "a nodeboot document runs together with another MIME part").
				Fixf("Put the boundary line between them, spelt as declared and not indented."))
		case id.apiVersions > 1 && id.otherAPI:
			u.add(diag.Newf(diag.Invalid, "userdata-stream", diag.Place{Source: source, Line: doc.Line + 1}, "a nodeboot document runs together with another program's").
				Fixf("Put a line with three dashes (---) between them."))
		default:
			doc.Source = source
			u.keep(doc)
		}
		if u.budget < 0 {
			return
		}
	}
}

func mistyped(severity diag.Severity, place diag.Place, what string) diag.Problem {
	return diag.Newf(severity, "userdata-type", place, "the part is typed %s, but holds %s", MediaType, what).
		Fixf("Move that to a part of its own type.")
}

func (u *unwrapper) keep(doc Document) {
	if line := firstInvalidLine(doc.Text); line > 0 {
		u.add(diag.Newf(diag.Invalid, "userdata-encoding", diag.Place{Source: doc.Source, Line: doc.Line + line}, "the text is not UTF-8").
			Fixf("Save the file as UTF-8."))
		return
	}
	if len(u.docs) == MaxDocuments {
		u.add(diag.Newf(diag.Invalid, "userdata-limit", diag.In(doc.Source), "there are more than the limit of %d nodeboot documents", MaxDocuments).
			Fixf("Merge them into fewer."))
		u.budget = -1
		return
	}
	if u.admit(diag.In(doc.Source), doc.Text) {
		doc.Text = strings.Clone(doc.Text) // or it would keep everyone's parts in memory
		u.docs = append(u.docs, doc)
	}
}

// admit counts the values of YAML that is going to be parsed, and reports whether the limit still holds.
func (u *unwrapper) admit(place diag.Place, text string) bool {
	if u.values += countValues(text); u.values > MaxValues {
		u.add(diag.Newf(diag.Invalid, "userdata-limit", place, "there are more than the limit of %d YAML keys and list items", MaxValues).
			Fixf("Check that this is the right file, and that no template repeats itself."))
		u.budget = -1
	}
	return u.budget >= 0
}

// spend counts unpacked bytes, and reports whether the limit still holds.
func (u *unwrapper) spend(p part, size int) bool {
	if u.budget -= size; u.budget < 0 {
		u.add(diag.Newf(diag.Invalid, "userdata-limit", p.place(), "the input unpacks to more than the limit of %d MiB", MaxUnpacked>>20).
			Fixf("Have the node download large payloads instead."))
	}
	return u.budget >= 0
}

// damaged reports a part that cannot be read. What was salvaged from it may show whose it is.
func (u *unwrapper) damaged(p part, salvaged string, cause error) {
	problem := diag.Newf(diag.Warning, "userdata-damaged", p.place(), "%v", cause).
		Fixf("Make it again from its source, and use base64 wherever binary data passes as text.")
	if errors.Is(cause, errArchive) {
		problem = problem.Fixf("Write it as a YAML list whose entries have a type and a content.")
	}
	mediaType, sniffed := p.header.mediaType(), typeByPrefix(salvaged)
	switch {
	case p.isTypedOurs() || p.number == "" && !errors.Is(cause, errArchive):
		problem.Severity = diag.Invalid
	case sniffed != "" && sniffed != typeArchive:
	case mentionsNodeboot(salvaged):
		problem.Severity = diag.Invalid
	case isUntyped(mediaType) && sniffed == "":
		u.doubt(problem)
		return
	}
	u.add(problem)
}

// isUntyped reports whether a media type says nothing of whom the content is for.
func isUntyped(mediaType string) bool {
	return mediaType == "" || mediaType == typePlain || mediaType == "application/octet-stream" || isGzipType(mediaType)
}

func isGzipType(mediaType string) bool {
	return strings.Contains(mediaType, "zip") || strings.HasPrefix(mediaType, "application/x-compress")
}

// maxProblems keeps an input of a million bad parts from making as many problems.
const maxProblems = 100

func (u *unwrapper) add(problem diag.Problem) {
	if len(u.report) < maxProblems || !u.report.Has(problem.Severity) {
		u.report.Add(problem)
	}
}

// doubt adds a warning about something that may have been meant for nodeboot. It becomes an error
// if no document turns up, because "none supplied" would then be a guess.
func (u *unwrapper) doubt(problem diag.Problem) {
	if len(u.report) < maxProblems || len(u.doubts) == 0 {
		u.doubts = append(u.doubts, len(u.report))
		u.report.Add(problem)
	}
}

package host

import (
	"path"
	"slices"
	"time"

	"gopkg.in/ini.v1"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/unitfile"
)

// LogindDropIn is nodeboot's file for logind.
const LogindDropIn = "/etc/systemd/logind.conf.d/" + OwnName

// Delay is one InhibitDelayMaxSec, and the file that sets it. logind's own default has no file.
type Delay struct {
	Value time.Duration
	Place diag.Place
}

// Logind is what logind's files say.
type Logind struct {
	Baseline Delay // without nodeboot's file, and without the one that the kubelet writes
	Others   Delay // without nodeboot's file
	Current  Delay // with every file
	Outranks bool  // Others loads after nodeboot's file

	PowerKey diag.Place // sets HandlePowerKey
	// KeyIgnoresLocks is PowerKeyIgnoreInhibited, which logind does not show on the bus.
	KeyIgnoresLocks bool
}

func readLogind(root rootfs.Root) (Logind, error) {
	builtIn := Delay{Value: 5 * time.Second}
	l := Logind{Baseline: builtIn, Others: builtIn, Current: builtIn}
	files, err := dropIns(root, searchPath("systemd/logind.conf.d"))
	if err != nil {
		return l, err
	}
	mains := searchPath("systemd/logind.conf")
	if i := slices.IndexFunc(mains, root.Exists); i >= 0 {
		files = slices.Insert(files, 0, mains[i])
	}
	for _, file := range files {
		text, err := readOptional(root, file)
		if err != nil {
			return l, err
		}
		login := loginSection(text)
		if login["HandlePowerKey"] != "" {
			l.PowerKey = diag.In(file)
		}
		if ignores, ok := unitfile.ParseBool(login["PowerKeyIgnoreInhibited"]); ok {
			l.KeyIgnoresLocks = ignores
		}
		value, ok := unitfile.ParseTimeSpan(login["InhibitDelayMaxSec"])
		if !ok {
			continue
		}
		l.Current = Delay{value, diag.In(file)}
		if file == LogindDropIn {
			continue
		}
		l.Others, l.Outranks = l.Current, outranksOurs(file)
		if path.Base(file) != "99-kubelet.conf" {
			l.Baseline = l.Current
		}
	}
	return l, nil
}

// loginSection is as forgiving as logind, which skips what it cannot read.
func loginSection(text string) map[string]string {
	options := ini.LoadOptions{IgnoreInlineComment: true, SkipUnrecognizableLines: true, PreserveSurroundedQuote: true, KeyValueDelimiters: "="}
	file, err := ini.LoadSources(options, []byte(text))
	if err != nil {
		return nil
	}
	return file.Section("Login").KeysHash()
}

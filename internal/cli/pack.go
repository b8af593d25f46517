package cli

import (
	"encoding/base64"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

func (a *app) packCommand() *cobra.Command {
	var (
		files                 []string
		cloudName, layoutName string
		version               kubelet.Version
		asBase64, strict      bool
		compression           = string(userdata.CompressAuto)
	)
	cmd := &cobra.Command{
		Use:   "pack --for ec2|openstack FILE...",
		Short: "Build user-data that fits the cloud's size limit",
		Long: `Packs nodeboot documents, cloud-config, scripts and existing user-data into one MIME message
on standard output, in the order given. nodeboot's documents are validated first. The same
files give the same bytes.`,
		Example: `  nodeboot pack --for ec2 node.yaml cloud-config.yaml join.sh > user-data
  nodeboot pack --for openstack --base64 node.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			cloud, known := userdata.CloudNamed(cloudName)
			if files = append(files, args...); len(files) == 0 {
				return errors.New("name a file to pack, or - for standard input")
			} else if !known {
				return errors.New("say whose size limit applies: --for ec2 or --for openstack")
			}
			inputs, problems := a.readInputs(files)
			all, ours := packInputs(inputs)
			problems.Add(agent.Validate(cmd.Context(), ours, version, layoutName)...)
			packed, packing := userdata.Pack(all, cloud, userdata.Compression(compression))
			for _, p := range packing {
				// Both steps unwrap the files. And if none could be read, that has been said.
				if len(inputs) > 0 && !slices.Contains(problems, p) {
					problems.Add(p)
				}
			}
			if len(ours) == 0 && !problems.Failed() {
				problems.Add(diag.Newf(diag.Note, "no-document", diag.Place{}, "none of the files holds a nodeboot document"))
			}
			for _, part := range packed.Parts {
				a.progress("%7d  %-29s  %s", cloud.Counts(part.Size), part.MediaType, part.Name)
			}
			a.printProblems(problems)
			if problems.Failed() || strict && problems.Has(diag.Warning) {
				return exitInvalid
			}
			return a.writePacked(packed, cloud, asBase64)
		},
	}
	filesFlag(cmd, &files)
	choiceFlag(cmd, &cloudName, "for", "", "the cloud whose size limit applies", userdata.CloudNames()...)
	choiceFlag(cmd, &compression, "compress", "", "when to use gzip; auto means only if it is needed",
		string(userdata.CompressAuto), string(userdata.CompressAlways), string(userdata.CompressNever))
	cmd.Flags().BoolVar(&asBase64, "base64", false, "print base64")
	versionFlag(cmd, &version, "check against this kubelet `version`")
	choiceFlag(cmd, &layoutName, "layout", "", "check for this kind of host", layout.Names()...)
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}

// packInputs returns every input for packing, and those with nodeboot's documents for validation.
func packInputs(inputs []agent.Input) (all []userdata.Input, ours []agent.Input) {
	for _, in := range inputs {
		all = append(all, userdata.Input(in))
		if docs, _ := userdata.Unwrap(in.Name, in.Data); len(docs) > 0 {
			ours = append(ours, in)
		}
	}
	return all, ours
}

func (a *app) writePacked(packed userdata.Packed, cloud userdata.Cloud, asBase64 bool) error {
	data, state := packed.Data, "uncompressed"
	if packed.Compressed {
		state = "compressed"
	}
	switch {
	case asBase64:
		// No newline goes into a file or a pipe: strict decoders refuse one.
		if data = base64.StdEncoding.AppendEncode(nil, data); isTerminal(a.out) {
			data = append(data, '\n')
		}
	case packed.Compressed && isTerminal(a.out):
		return errors.New("the user-data is compressed: send it to a file, or add --base64")
	}
	// Unlike a report, user-data that is cut short must not pass for success.
	if _, err := a.out.Write(data); err != nil {
		return diag.Newf(diag.Failure, "write-failed", diag.In("standard output"), "cannot write: %v", err).
			Fixf("Make room on that file system, and pack again.")
	}
	a.progress("%7d  of %d %s, %s", cloud.Counts(len(packed.Data)), cloud.Limit, cloud.Unit(), state)
	return nil
}

// isTerminal tells a terminal from the other character device that output is sent to.
func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && !os.SameFile(info, null)
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/AlecAivazis/survey/v2"
	"github.com/AlecAivazis/survey/v2/terminal"
	"golang.org/x/term"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
)

// prompter asks questions on the terminal. Text is shown as given, so translate
// it first. help and validate may be empty. An answer that validate refuses is
// explained and asked for again, and Ctrl-C gives a fault.Interrupted.
type prompter interface {
	// Input returns def for an empty answer.
	Input(message, help, def string, validate func(string) error) (string, error)
	// Secret does not show what is typed.
	Secret(message, help string, validate func(string) error) (string, error)
	Select(message, help string, options []string, def string) (string, error)
	Confirm(message, help string, def bool) (bool, error)
}

// interactive reports whether there is a terminal to ask on. Questions go to
// standard error, so results can still be piped.
func (a *app) interactive() bool {
	return a.prompts != nil || isTerminal(a.stdin) && isTerminal(a.stderr)
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// prompter is safe for concurrent use. Check interactive first, to name the flag that replaces the question.
func (a *app) prompter() prompter {
	if a.prompts != nil {
		return a.prompts
	}
	return &a.terminal
}

// terminalPrompter asks with survey.
type terminalPrompter struct {
	app *app

	mu      sync.Mutex
	console *console
}

func (p *terminalPrompter) Input(message, help, def string, validate func(string) error) (string, error) {
	return p.ask(help, validate, func() survey.Prompt { return &survey.Input{Message: message, Default: def} })
}

func (p *terminalPrompter) Secret(message, help string, validate func(string) error) (string, error) {
	return p.ask(help, validate, func() survey.Prompt { return &survey.Password{Message: message} })
}

func (p *terminalPrompter) Select(message, help string, options []string, def string) (string, error) {
	return p.ask(help, nil, func() survey.Prompt {
		survey.SelectQuestionTemplate = strings.Replace(survey.SelectQuestionTemplate,
			"Use arrows to move, type to filter", i18n.T("Arrows move, typing filters"), 1)
		prompt := &survey.Select{Message: message, Options: options}
		if slices.Contains(options, def) {
			prompt.Default = def
		}
		return prompt
	})
}

// Confirm is an Input, because survey's own complains in English only.
func (p *terminalPrompter) Confirm(message, help string, def bool) (answer bool, err error) {
	shown := "n"
	if def {
		shown = "y"
	}
	_, err = p.Input(message+" [y/n]", help, shown, func(text string) (err error) {
		if answer, err = value.ParseBool(text); err != nil {
			return fault.From(err).Next("Use one of: %s", "y, n")
		}
		return nil
	})
	return answer && err == nil, err
}

func (p *terminalPrompter) ask(help string, validate func(string) error, prompt func() survey.Prompt) (string, error) {
	a := p.app
	if !isTerminal(a.stdin) || !isTerminal(a.stderr) {
		return "", fault.Usage.New("there is no terminal to ask on")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	defer a.ui.Suspend()()
	if p.console == nil {
		p.console = &console{in: a.stdin.(*os.File), out: a.stderr.(*os.File), interrupted: a.interrupted}
	}
	if help != "" {
		_, _ = fmt.Fprintln(a.stderr, help)
	}
	for {
		answer, err := p.askOnce(prompt())
		if err != nil || validate == nil {
			return answer, err
		}
		if err = validate(answer); err == nil {
			return answer, nil
		}
		_, _ = fmt.Fprintln(a.stderr, i18n.T("Not accepted: %s", err))
		if f := fault.From(err); f.HasOwnAdvice() { // The general advice is to run the command again.
			_, _ = fmt.Fprintln(a.stderr, a.ui.Text(f.Advice()))
		}
	}
}

// askOnce leaves the terminal as it found it, even when a signal ends the wait.
func (p *terminalPrompter) askOnce(prompt survey.Prompt) (string, error) {
	c := p.console
	state, err := term.GetState(int(c.in.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(c.in.Fd()), state) }()
	// survey shows a secret's question before it turns echo off, which would show a quick answer.
	if err := terminal.NewRuneReader(terminal.Stdio{In: c.in, Out: c.out}).SetTermMode(); err != nil {
		return "", err
	}
	var answer string
	if err = survey.AskOne(prompt, &answer, survey.WithStdio(consoleIn{c}, consoleOut{c}, c.out)); err == nil {
		return answer, nil
	}
	_ = (&terminal.Cursor{In: c.in, Out: c.out}).Show()
	_, _ = fmt.Fprintln(c.out)
	if errors.Is(err, terminal.InterruptErr) || errors.Is(err, io.EOF) {
		return "", fault.Interrupted.New("interrupted").Next("Nothing was changed.")
	}
	return "", err
}

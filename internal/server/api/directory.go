package api

func (a *API) directory() {}
